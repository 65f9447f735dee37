// With PORT FAST SLOW, a service with slow handlers. With FILE, a job that syncs it in a loop.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"sync"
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

//go:noinline
func getUser() { fetch(os.Args[2]) }

//go:noinline
func getPrice() { fetch(os.Args[3]) }

var stock sync.Mutex

func takeStock(http.ResponseWriter, *http.Request) {
	stock.Lock() // the lock
	defer stock.Unlock()
	time.Sleep(50 * time.Millisecond)
}

func backOff(http.ResponseWriter, *http.Request) {
	time.Sleep(150 * time.Millisecond) // the sleep
}

func answerLater(http.ResponseWriter, *http.Request) {
	<-time.After(150 * time.Millisecond) // the channel
}

func render(orders chan chan bool) {
	for done := range orders {
		for start := time.Now(); time.Since(start) < 50*time.Millisecond; {
		}
		close(done)
	}
}

// A decoy, which has read something and then sleeps all the time.
func tick() {
	for {
		os.ReadFile("/proc/self/stat")
		time.Sleep(50 * time.Millisecond)
	}
}

func main() {
	go tick()
	if len(os.Args) == 2 {
		file, _ := os.Create(os.Args[1])
		for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
			saveOrder(file)
		}
		return
	}
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < 10; i++ {
			getUser()
		}
		getPrice()
	})
	orders := make(chan chan bool)
	go render(orders)
	http.HandleFunc("/render", func(w http.ResponseWriter, r *http.Request) {
		done := make(chan bool)
		orders <- done
		<-done
	})
	http.HandleFunc("/stock", takeStock)
	http.HandleFunc("/backoff", backOff)
	http.HandleFunc("/later", answerLater)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
