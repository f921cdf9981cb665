// Calls a server through the client that Pyroscope publishes, in one protocol.
//
//	connectgo [-protocol connect|grpc|grpc-web] [-h2c] [-json] [-gzip] URL
//
// Each line of input is a method's name, a space and its request in JSON. Each line of output is
// the response in JSON, or {"code": ..., "message": ...}.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

type method func(request string) ([]byte, error)

func inJSON[In, Out any](
	call func(context.Context, *connect.Request[In]) (*connect.Response[Out], error),
) method {
	return func(text string) ([]byte, error) {
		request := new(In)
		if err := protojson.Unmarshal([]byte(text), any(request).(proto.Message)); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		response, err := call(ctx, connect.NewRequest(request))
		if refusal := new(connect.Error); errors.As(err, &refusal) {
			return json.Marshal(map[string]string{
				"code": refusal.Code().String(), "message": refusal.Message(),
			})
		}
		if err != nil {
			return nil, err
		}
		return protojson.Marshal(any(response.Msg).(proto.Message))
	}
}

func main() {
	protocol := flag.String("protocol", "connect", "connect, grpc or grpc-web")
	h2c := flag.Bool("h2c", false, "use HTTP/2 without TLS")
	useJSON := flag.Bool("json", false, "send JSON")
	gzip := flag.Bool("gzip", false, "compress requests")
	flag.Parse()

	var options []connect.ClientOption
	add := func(wanted bool, option connect.ClientOption) {
		if wanted {
			options = append(options, option)
		}
	}
	add(*protocol == "grpc", connect.WithGRPC())
	add(*protocol == "grpc-web", connect.WithGRPCWeb())
	add(*useJSON, connect.WithProtoJSON())
	add(*gzip, connect.WithSendGzip())

	versions := new(http.Protocols)
	versions.SetHTTP1(!*h2c)
	versions.SetUnencryptedHTTP2(*h2c)
	client := &http.Client{Transport: &http.Transport{Protocols: versions}}
	querier := querierv1connect.NewQuerierServiceClient(client, flag.Arg(0), options...)
	pusher := pushv1connect.NewPusherServiceClient(client, flag.Arg(0), options...)
	methods := map[string]method{
		"Diff":                   inJSON(querier.Diff),
		"LabelNames":             inJSON(querier.LabelNames),
		"LabelValues":            inJSON(querier.LabelValues),
		"ProfileTypes":           inJSON(querier.ProfileTypes),
		"Push":                   inJSON(pusher.Push),
		"SelectMergeProfile":     inJSON(querier.SelectMergeProfile),
		"SelectMergeStacktraces": inJSON(querier.SelectMergeStacktraces),
		"SelectSeries":           inJSON(querier.SelectSeries),
		"Series":                 inJSON(querier.Series),
	}

	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		name, request, _ := strings.Cut(lines.Text(), " ")
		response, err := methods[name](request)
		if err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		fmt.Printf("%s\n", response)
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}
