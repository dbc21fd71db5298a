package dev.pawl.simulation;

import dev.pawl.model.Clock;
import dev.pawl.target.Target;
import dev.pawl.target.TargetConnection;
import dev.pawl.target.TargetException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;

/**
 * The real target, with the virtual clock for the server's, and with a listener around each call of
 * a task.
 */
record WatchedTarget(Target real, Clock clock, Listener listener) implements Target {
  /** It is told the names of the methods of a connection and its stores, and may throw. */
  interface Listener {
    default void before(String method) {}

    default void after(String method) {}
  }

  /** What a listener throws to cut a connection, before or after the server has acted. */
  static final class LinkCut extends TargetException {
    private static final long serialVersionUID = 1;

    LinkCut() {
      super("the simulation cut the link");
    }

    @Override
    public Kind kind() {
      return Kind.TRANSIENT;
    }
  }

  @Override
  public TargetConnection connect() {
    return watch(TargetConnection.class, real.connect());
  }

  @Override
  public TargetConnection connectForNotices() {
    return real.connectForNotices();
  }

  private <T> T watch(Class<T> type, Object watched) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (proxy, method, arguments) -> {
              if (method.getName().equals("clockMicros")) {
                return 1000 * clock.millis();
              }
              listener.before(method.getName());
              Object result;
              try {
                result = method.invoke(watched, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
              listener.after(method.getName());
              return method.getReturnType().getSimpleName().endsWith("Store")
                  ? watch(method.getReturnType(), result)
                  : result;
            }));
  }
}
