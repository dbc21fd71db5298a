package dev.pawl.value;

/**
 * The settings that say how to read a value.
 *
 * @param binaryMode the source's `binary.handling.mode`
 * @param decimalMode the source's `decimal.handling.mode`, or empty if the user has not said
 * @param timeMode the source's `time.precision.mode`, likewise
 * @param removesNul whether U+0000 is taken out of text and JSON
 * @param cutsNanos whether digits finer than a microsecond are taken off times
 */
public record ValueOptions(
    String placeholder,
    String binaryMode,
    String decimalMode,
    String timeMode,
    boolean removesNul,
    boolean cutsNanos) {}
