import java.io.File;

/** Calls access(2) from Java, 50 times. */
public class Chain {
    static boolean inner() {
        return new File("/").canExecute();
    }

    static boolean outer() {
        return inner();
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 50; i++) {
            outer();
        }
        Thread.sleep(500); // names are read from the living process
    }
}
