// An HTTP server, and 16 clients that each ask it 40 times.
package main

import (
	"io"
	"net/http"
	"net/http/httptest"
)

func handle(reply http.ResponseWriter, request *http.Request) {
	reply.Write(make([]byte, 100<<10))
}

func fetch(address string, done chan bool) {
	for i := 0; i < 40; i++ {
		reply, err := http.Get(address)
		if err != nil {
			panic(err)
		}
		io.ReadAll(reply.Body)
		reply.Body.Close()
	}
	done <- true
}

func main() {
	server := httptest.NewServer(http.HandlerFunc(handle))
	done := make(chan bool)
	for i := 0; i < 16; i++ {
		go fetch(server.URL, done)
	}
	for i := 0; i < 16; i++ {
		<-done
	}
}
