import java.lang.management.ManagementFactory;

public class Divide {
    static volatile double divisor = 1.0000001;

    static double shrink(double value, double by) {
        for (int i = 0; i < 1000; i++)
            value = Math.sqrt(value / by);
        return value;
    }

    public static void main(String[] arguments) {
        var clock = ManagementFactory.getThreadMXBean();
        for (long end = clock.getCurrentThreadCpuTime() + 500_000_000; clock.getCurrentThreadCpuTime() < end;)
            for (int i = 0; i < 100; i++)
                divisor += shrink(3, divisor) * 1e-30;
    }
}
