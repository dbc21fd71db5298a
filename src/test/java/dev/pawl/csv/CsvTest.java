package dev.pawl.csv;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pawl.model.ColumnType;
import dev.pawl.model.InputException;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Files as people save them. */
class CsvTest {
  private static final List<String> CLEAN = List.of("a@x|Åsa, Jr.", "b@x|(no value)", "c@x|");

  @TempDir Path folder;

  private List<String> read(byte[] bytes, CsvFile.Options options, Map<String, ColumnType> existing)
      throws IOException {
    CsvFile file =
        new CsvFile(Files.write(folder.resolve("list.csv"), bytes), "list.csv", options, existing);
    List<String> rows = new ArrayList<>();
    file.read(
        (line, values) ->
            rows.add(
                Stream.of(values)
                    .map(value -> Objects.toString(value, "(no value)"))
                    .collect(Collectors.joining("|"))));
    assertThat(file.key()).containsExactly("email");
    return rows;
  }

  private List<String> read(String text) throws IOException {
    return read(text.getBytes(UTF_8), options(UTF_8, null, null), Map.of());
  }

  private static CsvFile.Options options(
      Charset encoding, CsvFile.DecimalMark decimal, CsvFile.DateOrder order) {
    return new CsvFile.Options(
        List.of("email"),
        List.of(),
        List.of(),
        List.of(),
        encoding,
        null,
        null,
        decimal,
        order,
        null);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "email,name\na@x,\"Åsa, Jr.\"\nb@x,\nc@x,\"\"\n",
        "\ufeffemail,name\r\na@x,\"Åsa, Jr.\"\r\nb@x,\r\nc@x,\"\"",
        "email, name\na@x, \"Åsa, Jr.\"\nb@x, \nc@x, \"\"\n",
        "email;name\ra@x;Åsa, Jr.\rb@x;\rc@x;\"\"\r",
        "email\tname\na@x\tÅsa, Jr.\nb@x\t\nc@x\t\"\"\n",
        "sep=;\nEmail\nA \"title, with; marks\n;\n\n EMAIL ; \"Name\"\n a@x\u00a0;Åsa, Jr.\n\n;\n \nb@x;\nc@x;\"\"\n\n",
        ",email,name,,\n,a@x,\"Åsa, Jr.\",,\n,b@x,\n,c@x,\"\",,\n,,,,\n"
      })
  void givesTheSameRowsAsACleanFile(String text) throws IOException {
    assertThat(read(text)).isEqualTo(CLEAN);
  }

  @ParameterizedTest
  @ValueSource(strings = {"windows-1252", "UTF-16"})
  void anotherEncodingMustBeNamed(String name) throws IOException {
    byte[] bytes =
        ("email,name\n" + "z@x,\n".repeat(5000) + "a@x,Åsa\n").getBytes(Charset.forName(name));
    assertThatThrownBy(() -> read(bytes, options(UTF_8, null, null), Map.of()))
        .hasMessageContaining(name.equals("UTF-16") ? "line 1:" : "line 5002:")
        .hasMessageContaining("--encoding");
    assertThat(read(bytes, options(Charset.forName(name), null, null), Map.of()))
        .endsWith("a@x|Åsa");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
          email,name/a,"two/lines"/ ,x  # line 4: the key email is empty
          title/email,name/a            # line 3: the row is ragged or cut off
          email,name/a,b,c              # line 2: the row is ragged
          email,name/a,"cut             # line 2: a quoted cell is cut off
          email,name,NAME/a,b,c         # line 1: two columns
          mail,name/a,b                 # line 1: no header
          email,n/a,1/b,2/TOTAL:,3/,    # line 4: this looks like a total or a note
          email,price/A,1/B,2/Total,3/Prices exclude VAT, # line 4: this looks like a total or a note
          email,price/A,1/B,2/Prices exclude VAT,         # line 4: this looks like a total or a note
          email,n/a,1/b,2.5/c,7/d,1/Yhteensä,11.5         # line 6: this looks like a total or a note
          email,name/a@x.test,Ann/,/Exported 2024-03-04,  # line 4: this looks like a total or a note
          email,name/a@x.test,Ann/Exported by,Ann         # line 3: this looks like a total or a note
          email/1/2/3/Vertraulich/Seite 1                 # line 5: this looks like a total or a note
          email/a@x.test/(1 row)        # line 3: this looks like a total or a note
          email/a/b/2 rows              # line 4: this looks like a total or a note
          email/-----/a                 # line 2: this is a rule
          email,name/a,b/====,===/c,d   # line 3: this is a rule
          \ufeffemail,n/a,1/\ufeff"email",n/b,2 # line 3: the row repeats the header
          \ufeffemail/a\ufeffemail/b    # line 2: the row repeats the header
          a@x,1/b@x,2/email,n/f@x,3     # line 3: the header is below line 2
          a@x/email/f@x                 # line 2: the header is below line 1
          1,a/2,b/email,n               # line 3: the header is below line 2
          a 1/a 2/a 3/a 4/email/f       # line 5: the header is below line 1
          email,name/a,\\N              # line 2: the value of name is \\N
          email|name/a|b                # line 1: no header
          email/a/Email                 # line 3: the row repeats the header
          """)
  void refusesWithTheLineAndTheCause(String lines, String message) {
    assertThatThrownBy(() -> read(lines.replace('/', '\n')))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith(message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
          numeric                  # , # 1.234                   # 1.234
          numeric                  # ; # 1.234                   # could be read two ways
          numeric                  # ; # 1,234                   # could be read two ways
          numeric                  # ; # 1.234 & 0.5             # 1.234 & 0.5
          numeric                  # ; # 1.234 & 1 234,5         # 1234 & 1234.5
          numeric                  # ; # 1.5 & 1,5               # spelt unlike the rest
          bigint                   # ; # 1,234 & 7.0             # 1234 & 7
          bigint                   # , # 1.000                   # could be read two ways
          bigint                   # , # 1.23457E+15             # not a whole number
          numeric                  # , # N/A                     # name it with --null
          numeric                  # , # $19.99                  # is not a number
          date                     # , # 01/02/2024              # could be read two ways
          date                     # , # 01/02/2024 & 2/13/2024  # 2024-01-02 & 2024-02-13
          date                     # , # 02.02.2024 & 2024/3/1   # 2024-02-02 & 2024-03-01
          date                     # , # 1/2/24                  # four-digit year
          date                     # , # today                   # not a date
          timestamp with time zone # , # 2024-01-01 10:00        # --time-zone
          timestamp with time zone # , # 2024-01-01T10:00:00+02  # 2024-01-01T10:00:00+02
          """)
  void aDateOrNumberIsReadOneWayOrRefused(
      String type, String separator, String values, String outcome) throws IOException {
    byte[] bytes =
        Stream.of(("v & " + values).split(" & ", -1))
            .map(value -> (value.equals("v") ? "email" : "k") + separator + value)
            .collect(Collectors.joining("\n"))
            .getBytes(UTF_8);
    String result;
    try {
      result =
          String.join(
                  " & ", read(bytes, options(UTF_8, null, null), Map.of("v", ColumnType.of(type))))
              .replace("k|", "");
    } catch (InputException refusal) {
      result =
          refusal.getMessage().startsWith("line ")
                  && refusal.getMessage().contains(outcome)
                  && !Character.isDigit(outcome.charAt(0))
              ? outcome
              : refusal.getMessage();
    }
    assertThat(result).isEqualTo(outcome);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "email,n/Ann,1/Bob,2/Carol,3",
        "email/Ann/Bob/Mary Jane",
        "email/a@x.test/b_2+c@x",
        "email,n/a1,1/b,",
        "email,n/a@x,1//b@x,2//c@x,",
        "email,n/a@x,1/b@x,2//c@x,",
        "email/1/2/3/n.a. 4/5",
        "email/1/2/3/a/b/c/d/e/f/g/h/i/j/k",
        "Customer list/email/a@x",
        "Report,/email,n/a,",
        "Exported,2024-03-04//email,n/a,1",
        "Made by,Ann/email,n/a@x,1"
      })
  void anUnusualRowOrATitleIsNoReasonToRefuse(String lines) throws IOException {
    List<String> below =
        Stream.of(lines.split("/", -1))
            .dropWhile(line -> !line.startsWith("email"))
            .skip(1)
            .filter(line -> !line.isEmpty())
            .toList();

    assertThat(read(lines.replace('/', '\n')))
        .isEqualTo(
            below.stream()
                .map(line -> line.replaceFirst(",$", ",(no value)").replace(',', '|'))
                .toList());
  }

  @Test
  void whatCannotBeSeenIsNoPartOfAKey() throws IOException {
    assertThat(read("email\n\u200ea\u200b\n")).containsExactly("a");
  }

  @Test
  void aNulIsNotBlamedOnTheEncodingUnlessItIsEveryOtherByte() {
    assertThatThrownBy(() -> read("email,name\na,b\0c\n"))
        .hasMessageStartingWith("line 2: the text has a NUL")
        .hasMessageNotContaining("--encoding");
    assertThatThrownBy(
            () ->
                read(
                    "email\na\n".getBytes(StandardCharsets.UTF_16LE),
                    options(UTF_8, null, null),
                    Map.of()))
        .hasMessageContaining("--encoding");
  }

  @Test
  void optionsNameTheSeparatorTheNullAndColumnsToPassOver() throws IOException {
    Path path =
        Files.writeString(
            folder.resolve("list.csv"),
            "E-Mail|Valid From|Note|note|validfrom\na|\\N|x|y|\"\\N\"\nb|2024-02-13|x|y|\n");
    CsvFile file =
        new CsvFile(
            path,
            "list.csv",
            new CsvFile.Options(
                List.of("email"),
                List.of(),
                List.of(),
                List.of("Note", "note"),
                UTF_8,
                '|',
                "\\N",
                null,
                null,
                null),
            Map.of("email", ColumnType.TEXT, "valid_from", ColumnType.of("date")));
    List<List<String>> rows = new ArrayList<>();
    file.read((line, values) -> rows.add(Arrays.asList(values)));

    assertThat(file.columns().keySet()).containsExactly("email", "valid_from", "validfrom");
    assertThat(rows)
        .containsExactly(Arrays.asList("a", null, "\\N"), List.of("b", "2024-02-13", ""));
  }

  @Test
  void aKeyNamedTotalIsDataAnywhereButLast() throws IOException {
    assertThat(read("email\ntotal\na\n")).containsExactly("total", "a");
    assertThat(read("email\ntotal\n")).containsExactly("total");
  }

  @Test
  void theUsersWordSettlesWhatTheFileLeavesOpen() throws IOException {
    assertThat(
            read(
                "email;n;d\nk;1.234;01/02/2024".getBytes(UTF_8),
                options(UTF_8, CsvFile.DecimalMark.COMMA, CsvFile.DateOrder.DMY),
                Map.of("n", ColumnType.of("numeric"), "d", ColumnType.of("date"))))
        .containsExactly("k|1234|2024-02-01");
  }

  @Test
  void theWordNullIsText() throws IOException {
    assertThat(read("email,name\na@x,null\nb@x,\n")).containsExactly("a@x|null", "b@x|(no value)");
  }
}
