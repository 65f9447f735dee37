// With PORT FAST SLOW, a service that calls two others. With FILE, a job that syncs it in a loop.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func fetch(address string) {
	reply, err := http.Get("http://" + address)
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

func saveOrder(file *os.File) {
	file.WriteString("order\n")
	file.Sync() // the sync
}

func main() {
	go func() {
		for range time.Tick(50 * time.Millisecond) {
		}
	}()
	if len(os.Args) == 2 {
		file, _ := os.Create(os.Args[1])
		for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
			saveOrder(file)
		}
		return
	}
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < 10; i++ {
			fetch(os.Args[2])
		}
		fetch(os.Args[3])
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
