// A small web shop, which is profiled while it serves itself. This records ../sample.pb.gz:
//
//	CGO_ENABLED=0 go run -trimpath . ../sample.pb.gz
package main

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"log"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime/pprof"
	"sort"
	"strings"
	"time"
)

type product struct {
	ID    int
	Name  string
	Tags  []string
	Cents int
}

var (
	words   = strings.Fields("oak brass linen copper slate amber lamp chair kettle mirror shelf rug")
	catalog = makeCatalog(1500)
	page    = template.Must(template.New("").Parse(
		`<ul>{{range .}}<li><a href="/p/{{.ID}}">{{.Name}}</a> {{.Cents}}</li>{{end}}</ul>`))
)

func makeCatalog(count int) []product {
	products := make([]product, count)
	word := func() string { return words[rand.Intn(len(words))] }
	for i := range products {
		name := word() + " " + word() + " " + word()
		products[i] = product{i, name, []string{word(), word()}, 100 + rand.Intn(9900)}
	}
	return products
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func findProducts(query string) (found []product) {
	pattern := regexp.MustCompile(`\b` + regexp.QuoteMeta(query) + `\b`)
	for _, p := range catalog {
		if pattern.MatchString(p.Name) {
			found = append(found, p)
		}
	}
	return found
}

func rankProducts(products []product, query string) {
	sort.Slice(products, func(i, j int) bool {
		return editDistance(products[i].Name, query) < editDistance(products[j].Name, query)
	})
}

// bestBundle tries every way to spend a gift card.
func bestBundle(items []product, budget int) int {
	if len(items) == 0 {
		return 0
	}
	best := bestBundle(items[1:], budget)
	if price := items[0].Cents; price <= budget {
		best = max(best, price+bestBundle(items[1:], budget-price))
	}
	return best
}

func sign(data []byte, rounds int) []byte {
	for i := 0; i < rounds; i++ {
		mac := hmac.New(sha256.New, []byte("sample"))
		mac.Write(data)
		data = mac.Sum(nil)
	}
	return data
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func handleSearch(w io.Writer, r *http.Request) {
	query := r.FormValue("q")
	found := findProducts(query)
	rankProducts(found, query)
	must(page.Execute(w, found[:100]))
}

func handleCatalog(w io.Writer, _ *http.Request) {
	must(json.NewEncoder(w).Encode(catalog[:500]))
}

func handleCheckout(w io.Writer, r *http.Request) {
	var cart []product
	must(json.NewDecoder(r.Body).Decode(&cart))
	receipt := fmt.Sprintf("gift card covers %d", bestBundle(cart[:17], 60000))
	fmt.Fprintf(w, "%s %x", receipt, sign([]byte(receipt), 500))
}

func withSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Session", fmt.Sprintf("%x", sign([]byte(r.RemoteAddr), 200)))
		next.ServeHTTP(w, r)
	})
}

func compressed(handle func(io.Writer, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		out := gzip.NewWriter(w)
		handle(out, r)
		must(out.Close())
	}
}

func fetch(response *http.Response, err error) {
	must(err)
	_, err = io.Copy(io.Discard, response.Body)
	must(err)
	must(response.Body.Close())
}

func browse(url string, until time.Time) {
	cart, err := json.Marshal(catalog[:400])
	must(err)
	for time.Now().Before(until) {
		fetch(http.Get(url + "/catalog"))
		fetch(http.Get(url + "/search?q=" + words[rand.Intn(len(words))]))
		fetch(http.Post(url+"/checkout", "application/json", bytes.NewReader(cart)))
	}
}

func main() {
	routes := http.NewServeMux()
	routes.Handle("/search", compressed(handleSearch))
	routes.Handle("/catalog", compressed(handleCatalog))
	routes.Handle("/checkout", compressed(handleCheckout))
	server := httptest.NewServer(withSession(routes))
	defer server.Close()

	var profile bytes.Buffer
	must(pprof.StartCPUProfile(&profile))
	browse(server.URL, time.Now().Add(15*time.Second))
	pprof.StopCPUProfile()
	save(&profile, os.Args[1])
}

// save writes the profile with "shop" in place of the path that the program ran from.
func save(profile io.Reader, path string) {
	in, err := gzip.NewReader(profile)
	must(err)
	data, err := io.ReadAll(in)
	must(err)
	program, err := os.Executable()
	must(err)
	entry := func(s string) []byte { return append([]byte{6<<3 | 2, byte(len(s))}, s...) }
	var packed bytes.Buffer
	out := gzip.NewWriter(&packed)
	_, err = out.Write(bytes.ReplaceAll(data, entry(program), entry("shop")))
	must(err)
	must(out.Close())
	must(os.WriteFile(path, packed.Bytes(), 0o644))
}
