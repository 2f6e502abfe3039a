import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;

// Runs a class and unloads it, so that the next is compiled to the same place. Each has a thread.
public class Reuse {
    static final ArrayList<Runnable> kept = new ArrayList<>();

    static void repeat(Runnable step, double seconds) {
        var threads = ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < seconds * 1e9)
            step.run();
    }

    public static class First implements Runnable {
        static long sink;

        public void run() {
            for (int i = 0; i < 1000; i++)
                sink = sink * 31 + (sink >> 3 ^ i);
        }
    }

    public static class Second implements Runnable {
        static long sink;

        static long inner(long x) {
            return x * 3 + 1;
        }

        static long outer(long x) {
            return inner(x) + inner(x + 1);
        }

        public void run() {
            for (int i = 0; i < 1000; i++)
                sink += outer(i);
        }
    }

    static Runnable play(String name, String threadName, double seconds) throws Exception {
        URL[] path = {Reuse.class.getProtectionDomain().getCodeSource().getLocation()};
        var type = new URLClassLoader(path, null).loadClass("Reuse$" + name);
        var step = (Runnable) type.getConstructor().newInstance();
        var thread = new Thread(() -> repeat(step, seconds), threadName);
        thread.start();
        thread.join();
        return step;
    }

    public static void main(String[] arguments) throws Exception {
        play("First", "early", 0.3);
        Thread.sleep(300);
        // Code is freed a few sweeps after its class, and it takes more unloading to start those.
        for (int i = 0; i < 6; i++) {
            System.gc();
            play("First", "late", 0.02);
        }
        for (int i = 0; i < 8; i++)
            kept.add(play("Second", "late", 0.02));
        kept.add(play("Second", "late", 1.5));
    }
}
