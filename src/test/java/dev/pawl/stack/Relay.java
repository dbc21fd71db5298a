package dev.pawl.stack;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;

/** A TCP proxy on loopback in front of a database, which can lose what passes through it. */
public final class Relay implements AutoCloseable {
  private final Database behind;
  private final ServerSocket listener =
      Unchecked.get(() -> new ServerSocket(0, 50, InetAddress.getLoopbackAddress()));
  private final List<Link> links = new CopyOnWriteArrayList<>();
  private final AtomicReference<String> cutAfter = new AtomicReference<>();
  private final AtomicInteger cuts = new AtomicInteger();
  private final AtomicInteger roundTrips = new AtomicInteger();
  private volatile String silentAfter;

  private final class Link {
    final Socket client;
    final Socket server;
    volatile boolean silent;
    volatile boolean doomed;
    volatile boolean awaitsAnswer;

    Link(Socket client, Socket server) {
      this.client = client;
      this.server = server;
    }

    void pump(Socket from, Socket to) {
      byte[] buffer = new byte[1 << 16];
      try {
        for (int count = from.getInputStream().read(buffer);
            count >= 0;
            count = from.getInputStream().read(buffer)) {
          String text = new String(buffer, 0, count, StandardCharsets.ISO_8859_1);
          if (from.equals(client)) {
            String marker = cutAfter.get();
            doomed |=
                marker != null && text.contains(marker) && cutAfter.compareAndSet(marker, null);
          } else if (doomed && text.contains("COMMIT")) {
            cuts.incrementAndGet();
            break;
          }
          roundTrips.addAndGet(awaitsAnswer && from.equals(server) ? 1 : 0);
          awaitsAnswer = from.equals(client);
          if (!silent) {
            to.getOutputStream().write(buffer, 0, count);
          }
          String marker = silentAfter;
          if (marker != null && text.contains(marker)) {
            silentAfter = null;
            silent = true;
          }
        }
      } catch (IOException closed) {
        doomed = false;
      }
      if (!silent) {
        drop();
      }
    }

    void drop() {
      for (Socket socket : List.of(client, server)) {
        Unchecked.get(
            () -> {
              socket.close();
              return true;
            });
      }
    }
  }

  public Relay(Database behind) {
    this.behind = behind;
    background(this::accept);
  }

  private void accept() {
    while (!listener.isClosed()) {
      try {
        Socket client = listener.accept();
        try {
          Link link = new Link(client, new Socket(behind.host(), behind.port()));
          link.client.setTcpNoDelay(true);
          link.server.setTcpNoDelay(true);
          links.add(link);
          background(() -> link.pump(link.client, link.server));
          background(() -> link.pump(link.server, link.client));
        } catch (IOException down) {
          client.close();
        }
      } catch (IOException closed) {
        return;
      }
    }
  }

  private static void background(Runnable work) {
    Thread thread = new Thread(work);
    thread.setDaemon(true);
    thread.start();
  }

  public String url() {
    return "jdbc:postgresql://127.0.0.1:"
        + listener.getLocalPort()
        + "/"
        + behind.name()
        + "?sslmode=disable";
  }

  /** The next transaction that sends this text commits, and its client never hears of it. */
  public void loseAcknowledgementOf(String text) {
    cutAfter.set(text);
  }

  /** How often the server has begun to answer. */
  public int roundTrips() {
    return roundTrips.get();
  }

  public int lostAcknowledgements() {
    return cuts.get();
  }

  /**
   * The next connection that carries this text then passes nothing, and stays open at both ends.
   */
  public void goSilentAfter(String text) {
    silentAfter = text;
  }

  public boolean hasGoneSilent() {
    return links.stream().anyMatch(link -> link.silent);
  }

  public void dropConnections() {
    links.forEach(Link::drop);
  }

  @Override
  public void close() throws IOException {
    listener.close();
    dropConnections();
  }
}
