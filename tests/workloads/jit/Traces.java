import java.io.File;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

/**
 * Usage: Traces MODE. Each access() of "/probe/N" is made under the stack that Java itself reports,
 * which is printed as line N at the end.
 */
public class Traces {
    static final Map<List<StackTraceElement>, Integer> seen = new LinkedHashMap<>();
    static volatile int sink;

    static synchronized String path(Throwable here) {
        return "/probe/" + seen.computeIfAbsent(List.of(here.getStackTrace()), key -> seen.size());
    }

    public static void probe() {
        new File(path(new Throwable())).canRead();
    }

    static int inner(int i) {
        if (i % 500 == 0)
            probe();
        return i * 31;
    }

    static int left(int i) {
        return inner(i) + 1;
    }

    static synchronized int right(int i) {
        if (i % 1000 == 0)
            return inner(i) + 2;
        return inner(i) + 3;
    }

    static int outer(int i) {
        return left(i)
                + right(i);
    }

    static int recurse(int depth) {
        return depth == 0 ? inner(0) : recurse(depth - 1) + 1;
    }

    static class Initialised {
        static int value = outer(0);
    }

    static class Shape {
        int area(int i) {
            return i;
        }
    }

    static class Square extends Shape {
        @Override
        int area(int i) {
            return i * i;
        }
    }

    /** Loading Square ends the compiler's belief that Shape has no subclass. */
    static void loadSquare(int i) throws Exception {
        if (i < 0)
            Class.forName("Traces$Square");
        if (i % 500 == 0)
            probe();
    }

    static int measure(Shape shape, int i) throws Exception {
        loadSquare(i);
        return shape.area(i);
    }

    static void kinds() throws Throwable {
        for (int i = 0; i < 40000; i++)
            sink = outer(i);
        sink = recurse(100) + Initialised.value;
        List.of(0).stream().map(i -> outer(i)).forEach(Traces::inner);
        Traces.class.getDeclaredMethod("outer", int.class).invoke(null, 0);
        sink = (int) MethodHandles.lookup()
                .findStatic(Traces.class, "outer", MethodType.methodType(int.class, int.class))
                .invokeExact(0);
        Shape shape = new Shape();
        for (int i = 20000; i >= -500; i -= i > 0 ? 1 : 500)
            sink = measure(shape, i);
        Thread thread = new Thread(() -> {
            outer(0);
            LockSupport.parkNanos(500000000); // its whole name is read while it lives
        }, "a-thread-with-a-long-name-7");
        thread.start();
        thread.join();
    }

    /** Copies of this differ only in their names, so each fits exactly where another was. */
    public static class Copy0000 implements IntUnaryOperator {
        static int work0000(int i) {
            if (i % 100 == 0)
                probe();
            return i;
        }

        @Override
        public int applyAsInt(int i) {
            return work0000(i) + 1;
        }
    }

    static class Loader extends ClassLoader {
        IntUnaryOperator copy(String code, int number) throws Exception {
            String digits = String.format("%04d", number);
            byte[] bytes = code.replace("Copy0000", "Copy" + digits)
                    .replace("work0000", "work" + digits).getBytes(StandardCharsets.ISO_8859_1);
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor()
                    .newInstance();
        }
    }

    static void runCopy(IntUnaryOperator copy) {
        for (int i = 0; i < 600; i++)
            sink = copy.applyAsInt(i);
    }

    static void churn() throws Exception {
        try (InputStream in = Traces.class.getResourceAsStream("Traces$Copy0000.class")) {
            String code = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            for (int number = 1; number <= 90; number++) {
                runCopy(new Loader().copy(code, number));
                if (number % 3 == 0) {
                    Thread.sleep(5);
                    System.gc();
                }
            }
        }
    }

    static int mix(int i) {
        return Integer.toString(i * 31).hashCode();
    }

    static void spin() {
        for (long end = System.nanoTime() + 1000000000; System.nanoTime() < end;)
            for (int i = 0; i < 10000; i++)
                sink = mix(i);
    }

    static void awaitLine() throws Exception {
        System.in.read(); // the wait for a line
    }

    /** Runs hot before it is traced, and has a thread that is asleep by then. */
    static void attached() throws Exception {
        Thread sleeper = new Thread(() -> {
            LockSupport.parkNanos(1L << 50);
        }, "sleeper-with-a-long-name-é");
        sleeper.setDaemon(true);
        sleeper.start();
        for (int i = 0; i < 20000; i++)
            sink = outer(i);
        System.out.println("ready");
        awaitLine();
        for (int i = 0; i < 20000; i++)
            sink = outer(i);
    }

    static void forever() {
        for (;; LockSupport.parkNanos(20000000))
            outer(0);
    }

    static void virtual() throws Exception {
        Runnable work = () -> outer(0);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work))
                .join();
    }

    public static void main(String[] args) throws Throwable {
        switch (args[0]) {
            case "kinds" -> kinds();
            case "churn" -> churn();
            case "spin" -> spin();
            case "attached" -> attached();
            case "virtual" -> virtual();
            case "forever" -> new Thread(Traces::forever, "a-thread-with-a-long-name-8").start();
            default -> outer(0);
        }
        if (!args[0].equals("once"))
            Thread.sleep(500);
        for (List<StackTraceElement> trace : seen.keySet()) {
            StringBuilder line = new StringBuilder();
            for (StackTraceElement at : trace)
                line.append(at.getClassName()).append('.').append(at.getMethodName()).append('|')
                        .append(at.getFileName()).append('|')
                        .append(Math.max(at.getLineNumber(), 0)).append('\t');
            System.out.println(line);
        }
    }
}
