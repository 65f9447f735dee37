import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/** A service whose handlers give their work to a pool that is too small for it. Usage: PORT */
public class Pools {
    static long renderInvoice() {
        long pages = 0;
        for (long end = System.nanoTime() + 80_000_000; System.nanoTime() < end;) {
            pages++;
        }
        return pages;
    }

    public static void main(String[] args) throws IOException {
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        var server = HttpServer.create(address, 0);
        var renderer = Executors.newSingleThreadExecutor();
        server.createContext("/", exchange -> {
            CompletableFuture.supplyAsync(Pools::renderInvoice, renderer).join();
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
