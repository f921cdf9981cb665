// A benchmark with the usual mix of parsing, allocation, sorting and hashing, for gate.py.
package orders

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"regexp"
	"sort"
	"strconv"
	"testing"
)

type order struct {
	ID    int
	Email string
	Items []string
	Price float64
}

var (
	address = regexp.MustCompile(`^[a-z0-9]+@[a-z]+\.(com|org)$`)
	// A regression is planted by raising this from 100.
	effort, _ = strconv.Atoi(os.Getenv("EFFORT"))
	sink      uint64
)

func input() []byte {
	chance := rand.New(rand.NewSource(1))
	orders := make([]order, 200)
	for i := range orders {
		email := fmt.Sprintf("user%d@example.com", chance.Int())
		orders[i] = order{i, email, []string{"tea", "milk"}, chance.Float64()}
	}
	text, _ := json.Marshal(orders)
	return text
}

func decode(text []byte) (orders []order) {
	if err := json.Unmarshal(text, &orders); err != nil {
		panic(err)
	}
	return orders
}

func validate(orders []order) {
	for _, o := range orders {
		if !address.MatchString(o.Email) {
			panic(o.Email)
		}
	}
}

func rank(orders []order) {
	sort.Slice(orders, func(i, j int) bool { return orders[i].Price < orders[j].Price })
}

func render(orders []order) (lines []string) {
	for _, o := range orders {
		lines = append(lines, fmt.Sprintf("%d %s %.2f", o.ID, o.Email, o.Price))
	}
	return lines
}

func checksum(text []byte) (sum uint64) {
	for i := 0; i < 700*effort; i++ {
		sum = (sum ^ uint64(text[i&8191])) * 1099511628211
	}
	return sum
}

func BenchmarkOrders(b *testing.B) {
	text := input()
	for i := 0; i < b.N; i++ {
		orders := decode(text)
		validate(orders)
		rank(orders)
		sink += uint64(len(render(orders))) + checksum(text)
	}
}
