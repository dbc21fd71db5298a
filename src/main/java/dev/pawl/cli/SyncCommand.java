package dev.pawl.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.csv.CsvFile;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FullRowSource;
import dev.pawl.model.InputException;
import dev.pawl.ops.SourceTableReader;
import dev.pawl.ops.TableSync;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "sync",
    description = "Makes a table's live rows equal to a file or another table, with history.",
    footer = {
      "  pawl sync --url \"$URL\" --table emails --key email --lowercase email list.csv",
      "  cut -d, -f1 x.csv | pawl sync --url \"$URL\" --table t --key a --columns a -",
      "  pawl sync --url \"$URL\" --table products --source-url \"$SOURCE_URL\""
    },
    sortOptions = false)
final class SyncCommand implements Runnable {
  @Mixin TargetOptions target = new TargetOptions();

  @Mixin TableOption table = new TableOption();

  @Option(
      names = "--key",
      split = ",",
      paramLabel = "COLUMN",
      description = "The key's columns. A source table has its own.")
  List<String> key = new ArrayList<>();

  @Option(
      names = "--lowercase",
      split = ",",
      paramLabel = "COLUMN",
      description = "Fold a column's values to lower case.")
  List<String> lowercase = new ArrayList<>();

  @Option(
      names = "--columns",
      split = ",",
      paramLabel = "COLUMN",
      description = "The columns of a file that has no header.")
  List<String> columns = new ArrayList<>();

  @Option(
      names = "--exclude",
      split = ",",
      paramLabel = "COLUMN",
      description = "A column of the list to pass over.")
  List<String> exclude = new ArrayList<>();

  @Option(
      names = "--separator",
      paramLabel = "C",
      description =
          "The character between cells, or tab. Default: a comma, semicolon or tab, as the header shows.")
  @Nullable String separator;

  @Option(
      names = "--null",
      paramLabel = "TEXT",
      description =
          "What the file has for NULL, such as '\\N'. An empty cell of a text column is then empty text.")
  @Nullable String nullText;

  @Option(
      names = "--encoding",
      paramLabel = "NAME",
      description = "The file's encoding. Default: UTF-8.")
  Charset encoding = UTF_8;

  @Option(
      names = "--decimal",
      paramLabel = "point|comma",
      description = "The decimal mark, if the file leaves it open.")
  CsvFile.@Nullable DecimalMark decimal;

  @Option(
      names = "--date-order",
      paramLabel = "dmy|mdy",
      description = "The order in dates, if the file leaves it open.")
  CsvFile.@Nullable DateOrder dateOrder;

  @Option(
      names = "--time-zone",
      paramLabel = "ZONE",
      description = "The zone of times that have none, such as Europe/Paris.")
  @Nullable String zone;

  @Mixin SourceOptions source = new SourceOptions();

  @Option(
      names = "--allow-mass-delete",
      description = "Accept an empty list, or one that lacks over half of the live rows.")
  boolean allowMassDelete;

  @Option(
      names = "--dry-run",
      description = "Show the counts and some examples, and write nothing.")
  boolean dryRun;

  @Mixin ActorOption actor = new ActorOption();

  @Parameters(
      arity = "0..1",
      paramLabel = "FILE",
      description = "The complete list of live rows, or - for standard input.")
  @Nullable String file;

  @Override
  public void run() {
    if (file != null && source.url == null && source.table == null) {
      syncFile(file);
    } else if (file == null
        && source.url != null
        && lowercase.isEmpty()
        && columns.isEmpty()
        && separator == null
        && nullText == null) {
      try (Db db = source.open()) {
        sync(existing -> new SourceTableReader(db, source.tableOr(table), key, exclude));
      }
    } else {
      throw new InputException(
          "give either a file or --source-url. --lowercase, --columns, --separator and --null are for a file, --source-table for --source-url");
    }
  }

  private void syncFile(String name) {
    if (key.isEmpty()) {
      throw new InputException("name the file's key with --key");
    }
    // PostgreSQL reads the sign of an offset in a zone's name the other way round.
    if (zone != null && !ZoneId.getAvailableZoneIds().contains(zone)) {
      throw new InputException("--time-zone takes a name such as UTC or Europe/Paris");
    }
    CsvFile.Options options =
        new CsvFile.Options(
            key,
            columns,
            lowercase,
            exclude,
            encoding,
            separatorCharacter(),
            nullText,
            decimal,
            dateOrder,
            zone == null ? null : ZoneId.of(zone));
    Path path = spool(name);
    sync(existing -> new CsvFile(path, name, options, existing));
  }

  private @Nullable Character separatorCharacter() {
    if (separator == null) {
      return null;
    }
    String one = Set.of("tab", "\\t").contains(separator) ? "\t" : separator;
    if (!one.matches("[^\"\r\n]") || one.length() != 1) {
      throw new InputException("--separator takes one character other than a quote, or tab");
    }
    return one.charAt(0);
  }

  /**
   * The list is read more than once. A pipe cannot be, and a file could be rewritten in between.
   */
  private static Path spool(String name) {
    try (InputStream in = name.equals("-") ? System.in : Files.newInputStream(Path.of(name))) {
      Path copy = Files.createTempFile("pawl-", ".csv");
      copy.toFile().deleteOnExit();
      try (OutputStream out = Files.newOutputStream(copy)) {
        in.transferTo(out);
      }
      return copy;
    } catch (IOException e) {
      throw new InputException(
          "cannot read "
              + name
              + ": "
              + (e instanceof NoSuchFileException ? "there is no such file" : e.getMessage()));
    }
  }

  private void sync(Function<Map<String, ColumnType>, FullRowSource> open) {
    try (Db db = target.open(false);
        ProgressLine progress = new ProgressLine()) {
      TableSync sync = new TableSync(db, table.name());
      TableSync.Result result = sync.apply(open.apply(sync.columns()), actor.name, progress::lines);
      HistoryCounts counts = result.counts();
      boolean massDelete =
          !allowMassDelete && (result.listed() == 0 || 2 * counts.deactivated() > result.live());
      String warning =
          (result.listed() == 0 ? "the list is empty, and" : "the list")
              + " would deactivate "
              + counts.deactivated()
              + " of "
              + result.live()
              + " live rows. If that is right, add --allow-mass-delete";
      if (massDelete && !dryRun) {
        throw new InputException(warning);
      }
      List<String> examples = dryRun ? sync.examples(result.batch()) : List.of();
      if (!dryRun) {
        db.commit();
      }
      progress.clear();
      System.out.println(
          counts.activated()
              + " activated, "
              + counts.changed()
              + " changed, "
              + counts.deactivated()
              + " deactivated, "
              + result.unchanged()
              + " unchanged");
      if (dryRun) {
        examples.forEach(example -> System.out.println("  " + example));
        System.out.println(
            "Dry run: nothing was written."
                + (massDelete ? " A real run would be refused: " + warning + "." : ""));
      }
    }
  }
}
