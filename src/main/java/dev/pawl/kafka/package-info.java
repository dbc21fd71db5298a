/**
 * What Pawl's own Kafka clients find out, since Connect shows a task none of it.
 *
 * <p>It uses {@code checkpoint}, {@code debezium} and the packages below them.
 */
package dev.pawl.kafka;
