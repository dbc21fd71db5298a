package dev.pawl.csv;

import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;

/** A file as text in the encoding that the user named. */
record TextFile(Path path, Charset encoding) {
  /** Reads the text of a file. */
  interface Reading {
    void from(BufferedReader text) throws IOException;
  }

  /** Bytes that are not the encoding are read as this, so that their line can be named. */
  private static final String NOT_TEXT = "\uffff";

  void read(Reading reading) {
    CharsetDecoder decoder =
        encoding
            .newDecoder()
            .onMalformedInput(CodingErrorAction.REPLACE)
            .onUnmappableCharacter(CodingErrorAction.REPLACE)
            .replaceWith(NOT_TEXT);
    try (BufferedReader text =
        new BufferedReader(new InputStreamReader(Files.newInputStream(path), decoder))) {
      text.mark(1);
      if (text.read() != '\ufeff') {
        text.reset();
      }
      reading.from(text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The file's size and SHA-256, under a name. */
  FullRowSource.Origin origin(String name) {
    try (DigestInputStream bytes =
        new DigestInputStream(Files.newInputStream(path), MessageDigest.getInstance("SHA-256"))) {
      long size = bytes.transferTo(OutputStream.nullOutputStream());
      return new FullRowSource.Origin(
          name, size, HexFormat.of().formatHex(bytes.getMessageDigest().digest()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }

  List<String> firstLines(int count) {
    List<String> lines = new ArrayList<>();
    read(text -> text.lines().limit(count).forEach(lines::add));
    IntStream.range(0, lines.size()).forEach(line -> requireValid(line + 1, lines.get(line)));
    return lines;
  }

  void requireValid(long line, String part) {
    boolean hasNul = part.indexOf('\0') >= 0;
    // Every other byte of UTF-16 is mostly a NUL.
    if (part.contains(NOT_TEXT) || (hasNul && part.matches("(?s).?\0.\0.\0.*"))) {
      throw new InputException(
          line,
          "the bytes are not "
              + encoding
              + " text. Name the file's encoding with --encoding, such as windows-1252 or UTF-16");
    }
    if (hasNul) {
      throw new InputException(
          line, "the text has a NUL character, which PostgreSQL cannot store. Remove it");
    }
  }
}
