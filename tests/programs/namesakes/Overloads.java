// Two overloads, each called often enough to be compiled.
public class Overloads {
    static volatile long sink;

    static void store(int value) {
        for (int i = 0; i < 20_000; i++) sink += value;
    }

    static void store(String value) {
        for (int i = 0; i < 10_000; i++) sink += value.length();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 2_000; i++) {
            store(1);
            store("x");
        }
    }
}
