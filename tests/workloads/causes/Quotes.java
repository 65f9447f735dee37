import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.concurrent.Executors;

/** A service whose handler calls another. Usage: PORT UPSTREAM */
public class Quotes {
    static byte[] fetchQuote(String upstream) throws IOException {
        try (var reply = URI.create("http://" + upstream).toURL().openStream()) {
            return reply.readAllBytes();
        }
    }

    public static void main(String[] args) throws IOException {
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        var server = HttpServer.create(address, 0);
        server.createContext("/", exchange -> {
            byte[] quote = fetchQuote(args[1]);
            exchange.sendResponseHeaders(200, quote.length);
            exchange.getResponseBody().write(quote);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
