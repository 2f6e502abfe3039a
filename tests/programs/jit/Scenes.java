import java.lang.management.ManagementFactory;

// `java Scenes SECONDS` spends that much CPU time under `play`. 0 means until it is ended.
public class Scenes {
    static long sink;

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void play(double seconds) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        for (int round = 0; seconds == 0 || threads.getCurrentThreadCpuTime() < end; round++) {
            sink += fibonacci(28);
            if (round == 20)
                System.out.println("ready");
        }
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        play(Double.parseDouble(arguments[0]));
    }
}
