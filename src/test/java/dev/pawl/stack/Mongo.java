package dev.pawl.stack;

import com.mongodb.client.MongoClient;
import com.mongodb.client.MongoClients;
import com.mongodb.client.MongoCollection;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.bson.Document;

/** A replica set of one MongoDB server, from the folder that `pawl.mongodb.home` names. */
public final class Mongo implements AutoCloseable {
  private final int port = Parts.freePort();
  private final Child process;
  private final MongoClient client;

  public Mongo() {
    String mongod = Path.of(System.getProperty("pawl.mongodb.home"), "bin", "mongod").toString();
    process =
        Child.start(
            "mongodb-" + port,
            Map.of(),
            List.of(
                mongod,
                "--replSet",
                "rs0",
                "--bind_ip",
                "127.0.0.1",
                "--port",
                Integer.toString(port),
                "--nounixsocket",
                "--dbpath",
                Parts.scratch("mongodb").toString()));
    client = MongoClients.create("mongodb://127.0.0.1:" + port + "/?directConnection=true");
    Wait.until("MongoDB is up", () -> process.output().contains("Waiting for connections"));
    client
        .getDatabase("admin")
        .runCommand(
            Document.parse(
                "{replSetInitiate: {_id: 'rs0', members: [{_id: 0, host: '127.0.0.1:"
                    + port
                    + "'}]}}"));
    Wait.until(
        "MongoDB takes writes",
        () ->
            client
                .getDatabase("admin")
                .runCommand(new Document("hello", 1))
                .getBoolean("isWritablePrimary"));
  }

  public String url() {
    return "mongodb://127.0.0.1:" + port + "/?replicaSet=rs0";
  }

  public MongoCollection<Document> collection(String name) {
    return client.getDatabase("shop").getCollection(name);
  }

  @Override
  public void close() {
    client.close();
    process.kill();
  }
}
