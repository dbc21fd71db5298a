package dev.pawl.compare;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pawl.json.Json;
import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A list that is written once and then read in order, of which only the start is kept in memory.
 */
public final class Spool<T> implements AutoCloseable {
  private static final int KEPT_IN_MEMORY = 5_000;

  private final Class<T> type;
  private final List<T> start = new ArrayList<>();
  private @Nullable FileChannel file;
  private @Nullable BufferedWriter out;
  private long size;

  Spool(Class<T> type) {
    this.type = type;
  }

  void add(T item) {
    if (size++ < KEPT_IN_MEMORY) {
      start.add(item);
      return;
    }
    try {
      if (out == null) {
        file =
            FileChannel.open(
                Files.createTempFile("pawl-", ".keys"),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
        out = new BufferedWriter(Channels.newWriter(file, UTF_8));
      }
      out.append(Json.write(item)).append('\n');
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  long size() {
    return size;
  }

  Iterator<T> iterator() {
    if (out == null) {
      return start.iterator();
    }
    try {
      out.flush();
      Stream<String> lines =
          new BufferedReader(Channels.newReader(requireNonNull(file).position(0), UTF_8)).lines();
      return Stream.concat(start.stream(), lines.map(line -> Json.read(line, type))).iterator();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public void forEachPage(int pageSize, Consumer<List<T>> action) {
    for (Iterator<T> items = iterator(); items.hasNext(); ) {
      List<T> page = new ArrayList<>();
      while (page.size() < pageSize && items.hasNext()) {
        page.add(items.next());
      }
      action.accept(page);
    }
  }

  @Override
  public void close() {
    try {
      if (file != null) {
        file.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
