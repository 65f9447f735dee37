import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/**
 * A service whose handlers give their work to a pool that is too small for it, or to the
 * HTTP client's. Usage: PORT [UPSTREAM]
 */
public class Pools {
    static long renderInvoice() {
        long pages = 0;
        for (long end = System.nanoTime() + 80_000_000; System.nanoTime() < end;) {
            pages++;
        }
        return pages;
    }

    static void fetchRate(HttpClient client, String upstream) {
        var request = HttpRequest.newBuilder(URI.create("http://" + upstream)).build();
        client.sendAsync(request, HttpResponse.BodyHandlers.discarding()).join();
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
        var client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        server.createContext("/rate", exchange -> {
            fetchRate(client, args[1]);
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
