package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["viewing"] = scriptViewing }

// scriptViewing is "viewing FILE [FLAGS] TARGET". It starts the viewer and prints its first line, and
// the replies to TARGET with and without the token. Then it interrupts the viewer, which must end well.
func scriptViewing(ts *testscript.TestScript, _ bool, args []string) {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	flags, target := args[1:len(args)-1], args[len(args)-1]
	stdout, sink := io.Pipe()
	stderr, status := ts.Stderr(), make(chan int, 1)
	go func() {
		status <- Run(ctx, append([]string{"view", ts.MkAbs(args[0])}, flags...), sink, stderr)
		_ = sink.Close()
	}()
	link, err := bufio.NewReader(stdout).ReadString('\n')
	ts.Check(err)
	printf(ts.Stdout(), "%s", link)

	origin, token, _ := strings.Cut(strings.TrimSpace(link), "/?")
	for _, query := range []string{"&" + token, ""} {
		response, err := http.Get(origin + target + query)
		ts.Check(err)
		body, err := io.ReadAll(response.Body)
		ts.Check(err)
		ts.Check(response.Body.Close())
		printf(ts.Stdout(), "%d %s\n", response.StatusCode, body)
	}
	interrupt()
	if got := <-status; got != statusOK {
		ts.Fatalf("exit status %d", got)
	}
}
