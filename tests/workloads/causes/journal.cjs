// A service whose handlers sync a file, give work away, or call another service.
// Usage: PORT FILE [UPSTREAM]
const childProcess = require("child_process");
const crypto = require("crypto");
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

function hashPassword(response) {
  crypto.pbkdf2("password", "salt", 300000, 32, "sha512", () => response.end("ok"));
}

function convertImage(response) {
  childProcess.exec("sleep 0.2; true", () => response.end("ok"));
}

http.createServer((request, response) => {
  const handler = { "/hash": hashPassword, "/convert": convertImage }[request.url];
  if (handler) {
    handler(response);
    return;
  }
  if (request.url === "/journal") {
    appendToJournal();
    response.end("ok");
    return;
  }
  http.get(`http://${upstream}/`, (reply) => reply.pipe(response));
  // The upstream answers at once, while the loop is too busy to notice.
  if (request.url === "/busy") setTimeout(priceOrders, 0);
}).listen(port, "127.0.0.1");
