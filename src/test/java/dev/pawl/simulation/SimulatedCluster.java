package dev.pawl.simulation;

import dev.pawl.model.Partition;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The workers of one connector, and what befalls them. All run on the caller's thread. */
final class SimulatedCluster implements AutoCloseable {
  /** The calls of a task after which its commit has something to check. */
  private static final Set<String> WRITES = Set.of("advance", "sweep", "startEpochIfTrusted");

  private final Random random;
  private final Set<Feature> features;
  private final Map<String, String> settings;
  private final SimulatedKafka kafka;
  private final VirtualClock clock;
  private final Runnable afterCommit;

  private final List<SimulatedWorker> members = new ArrayList<>();
  private final List<SimulatedWorker> zombies = new ArrayList<>();
  private final Set<SimulatedWorker> paused = new HashSet<>();
  private final Deque<SimulatedWorker> writing = new ArrayDeque<>();
  private final List<SimulatedWorker> crashed = new ArrayList<>();
  private boolean calm;
  private AssertionError violation;

  boolean hadZombies;

  SimulatedCluster(
      Random random,
      Set<Feature> features,
      Map<String, String> settings,
      SimulatedKafka kafka,
      VirtualClock clock,
      Runnable afterCommit) {
    this.random = random;
    this.features = features;
    this.settings = settings;
    this.kafka = kafka;
    this.clock = clock;
    this.afterCommit = afterCommit;
  }

  List<Partition> partitions() {
    return kafka.partitions(topic -> !topic.equals(SimulatedDebezium.TRANSACTION_TOPIC));
  }

  private boolean chance(Feature feature, int oneIn) {
    return !calm && features.contains(feature) && random.nextInt(oneIn) == 0;
  }

  /** Starts workers if there are too few, and deals the partitions out again. */
  void rebalance() {
    clock.advance(1 + random.nextInt(3_000));
    int wanted = features.contains(Feature.WHOLE_TRANSACTIONS) ? 1 : 1 + random.nextInt(3);
    while (members.size() < wanted) {
      members.add(
          new SimulatedWorker(
              new HashMap<>(settings),
              kafka,
              clock,
              real -> new WatchedTarget(real, clock, new Mishaps())));
    }
    Map<Integer, List<Partition>> shares =
        partitions().stream()
            .collect(Collectors.groupingBy(partition -> random.nextInt(members.size())));
    members.forEach(SimulatedWorker::commitOffsets);
    for (int i = 0; i < members.size(); i++) {
      members.get(i).assign(shares.getOrDefault(i, List.of()));
    }
  }

  /** Lets one worker do a little, or has something happen to it. Throws what a task fails with. */
  void act() {
    ensureAssigned();
    int pick = random.nextInt(members.size() + zombies.size());
    SimulatedWorker worker =
        pick < members.size() ? members.get(pick) : zombies.get(pick - members.size());
    if (chance(Feature.REBALANCES, 25)) {
      rebalance();
    } else if (chance(Feature.ZOMBIES, 40)) {
      expelOrEnd(worker);
    } else if (chance(Feature.PAUSES, paused.contains(worker) ? 6 : 25)) {
      if (!paused.remove(worker)) {
        paused.add(worker);
      }
    } else {
      turn(
          worker,
          partition ->
              paused.contains(worker) || random.nextInt(3) == 0 ? 0 : 1 + random.nextInt(8));
      turn(worker, partition -> 0);
    }
  }

  private void ensureAssigned() {
    if (members.stream().mapToInt(member -> member.partitions().size()).sum()
        < partitions().size()) {
      rebalance();
    }
  }

  private void expelOrEnd(SimulatedWorker worker) {
    if (members.remove(worker)) {
      worker.expel();
      zombies.add(worker);
      hadZombies = true;
      rebalance();
    } else {
      end(worker);
    }
  }

  /**
   * Lets every worker read all there is and write, without mishaps. Returns whether any had work.
   */
  boolean work() {
    calm = true;
    List.copyOf(zombies).forEach(this::end);
    ensureAssigned();
    boolean busy = false;
    for (SimulatedWorker worker : List.copyOf(members)) {
      busy |= turn(worker, partition -> 50);
    }
    return busy;
  }

  private boolean turn(SimulatedWorker worker, ToIntFunction<Partition> howMany) {
    if (!members.contains(worker) && !zombies.contains(worker)) {
      return false;
    }
    try {
      boolean polled = worker.poll(howMany);
      return write(worker) || polled;
    } catch (StopException stop) {
      boolean wasMember = members.contains(worker);
      end(worker);
      if (wasMember || stop.stop().code() != StopCode.FENCED) {
        throw stop;
      }
      return true;
    } finally {
      crashed.forEach(this::end);
      crashed.clear();
    }
  }

  private boolean write(SimulatedWorker worker) {
    writing.push(worker);
    boolean busy = worker.write();
    writing.pop();
    if (violation != null && writing.isEmpty()) {
      throw violation;
    }
    return busy;
  }

  private void end(SimulatedWorker worker) {
    if (members.remove(worker) || zombies.remove(worker)) {
      worker.close();
    }
  }

  /** Stops the connector. It starts again with the next call that needs a worker. */
  @Override
  public void close() {
    Stream.concat(members.stream(), zombies.stream()).toList().forEach(this::end);
  }

  /** Acts between the calls that one worker's task makes to the target. */
  private final class Mishaps implements WatchedTarget.Listener {
    private boolean hasWritten;

    @Override
    public void before(String method) {
      hasWritten = (hasWritten && !method.equals("begin")) || WRITES.contains(method);
      if (method.equals("write") && writing.size() == 1 && chance(Feature.RACES, 3)) {
        Stream.concat(members.stream(), zombies.stream())
            .filter(other -> other != writing.peek())
            .toList()
            .forEach(SimulatedCluster.this::write);
      }
      if (method.equals("commit")) {
        maybeCrash();
      }
    }

    @Override
    public void after(String method) {
      if (method.equals("commit") && hasWritten) {
        try {
          afterCommit.run();
        } catch (AssertionError e) {
          violation = violation != null ? violation : e;
        }
        maybeCrash();
      }
    }

    /** The link is cut, and half the time the worker dies with it. */
    private void maybeCrash() {
      if (hasWritten && chance(Feature.CRASHES, 15)) {
        if (random.nextBoolean()) {
          crashed.add(writing.peek());
        }
        throw new WatchedTarget.LinkCut();
      }
    }
  }
}
