package dev.pawl.source;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.json.Json;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class PositionTest {
  @Test
  void storedBytesSortAsTheEpochAndThePartsDo() {
    Random random = new Random(1);
    for (int i = 0; i < 20_000; i++) {
      long[] a = numbers(random, 2 + i % 5);
      long[] b = a.clone();
      int from = random.nextInt(a.length);
      System.arraycopy(numbers(random, a.length), from, b, from, a.length - from);
      assertThat(Integer.signum(Arrays.compareUnsigned(of(a).bytes(), of(b).bytes())))
          .as(Arrays.toString(a) + " and " + Arrays.toString(b))
          .isEqualTo(Integer.signum(Arrays.compare(a, b)));
      assertThat(Position.read(of(a).bytes()))
          .isEqualTo(of(a))
          .isEqualTo(Json.read(Json.write(of(a)), Position.class));
    }
  }

  @Test
  void aRepairCoversNoSnapshotThatLiesBelowItAndIsClearlyLater() {
    long hour = 3_600_000_000L;
    ReadPoint repair = ReadPoint.onPrimary(0, 900, hour, "5:5:");
    Position below = Position.of(0, 500, 500, 2);
    assertThat(repair.followsRead(below, hour + 1_000)).isTrue();
    assertThat(repair.followsRead(below, 2 * hour)).isFalse();
  }

  @Test
  void aPositionInAGigabyteOfLogTakesThirteenBytes() {
    assertThat(Position.of(0, 1L << 30, 1L << 30, 2).bytes()).hasSize(13);
  }

  private static long[] numbers(Random random, int count) {
    long[] numbers =
        LongStream.generate(
                () ->
                    random.nextInt(3) == 0
                        ? 235 + random.nextInt(25)
                        : random.nextLong() >>> 1 >>> random.nextInt(64))
            .limit(count)
            .toArray();
    numbers[0] = random.nextInt(3) * 255L;
    return numbers;
  }

  private static Position of(long[] numbers) {
    return Position.of((int) numbers[0], Arrays.copyOfRange(numbers, 1, numbers.length));
  }
}
