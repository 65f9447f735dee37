import java.io.IOException;
import java.io.RandomAccessFile;

/** Usage: Loop CALLS. Calls lseek beneath 20 Java frames. */
public class Loop {
    static long down(RandomAccessFile file, int depth) throws IOException {
        return depth == 0 ? file.getFilePointer() : down(file, depth - 1) + 1;
    }

    public static void main(String[] args) throws IOException {
        RandomAccessFile file = new RandomAccessFile("/dev/null", "r");
        for (int calls = Integer.parseInt(args[0]); calls > 0; calls--)
            down(file, 17);
    }
}
