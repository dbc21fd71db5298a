package dev.pawl.stack;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import java.util.Map;

/** A self-signed certificate for a server on loopback. */
public final class Tls {
  private Tls() {}

  /** Puts a key and certificate where the server looks for them, and returns the certificate. */
  public static Path serve(Postgres postgres) throws Exception {
    Path store = Parts.scratch("tls").resolve("store.p12");
    String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
    Child.start(
            "keytool",
            Map.of(),
            List.of(
                keytool,
                "-genkeypair",
                "-keystore",
                store.toString(),
                "-storepass",
                "throwaway",
                "-alias",
                "server",
                "-keyalg",
                "RSA",
                "-dname",
                "CN=localhost",
                "-ext",
                "SAN=ip:127.0.0.1"))
        .succeed();
    KeyStore keys = KeyStore.getInstance(store.toFile(), "throwaway".toCharArray());
    Path key =
        pem(
            postgres.dataDirectory().resolve("server.key"),
            "PRIVATE KEY",
            keys.getKey("server", "throwaway".toCharArray()).getEncoded());
    Files.setPosixFilePermissions(
        key, java.nio.file.attribute.PosixFilePermissions.fromString("rw-------"));
    return pem(
        postgres.dataDirectory().resolve("server.crt"),
        "CERTIFICATE",
        keys.getCertificate("server").getEncoded());
  }

  private static Path pem(Path file, String label, byte[] bytes) throws IOException {
    return Files.writeString(
        file,
        "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n"
            .formatted(label, Base64.getMimeEncoder().encodeToString(bytes)));
  }
}
