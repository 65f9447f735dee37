// A service whose handlers sync a file, or call another service. Usage: PORT FILE [UPSTREAM]
const fs = require("fs");
const http = require("http");

const [port, file, upstream] = process.argv.slice(2);

function appendToJournal() {
  const fd = fs.openSync(file, "w");
  // By the clock, so that a fast disk is as much the cause as a slow one.
  for (const end = Date.now() + 30; Date.now() < end;) {
    fs.writeSync(fd, "order\n");
    fs.fsyncSync(fd);
  }
  fs.closeSync(fd);
}

function priceOrders() {
  for (const end = Date.now() + 60; Date.now() < end;);
}

http.createServer((request, response) => {
  if (request.url === "/journal") {
    appendToJournal();
    response.end("ok");
    return;
  }
  http.get(`http://${upstream}/`, (reply) => reply.pipe(response));
  // The upstream answers at once, while the loop is too busy to notice.
  if (request.url === "/busy") setTimeout(priceOrders, 0);
}).listen(port, "127.0.0.1");
