// Command client runs k-means through the Go API, to be timed beside the command line.
// It takes that command's arguments in one order: kmeans INPUT FLAGS... -o DEST --json.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans"
)

func main() {
	if len(os.Args) < 6 {
		log.Fatal("usage: client kmeans INPUT FLAGS... -o DEST --json")
	}
	end := len(os.Args)
	if err := run(whorl.Submission{Inputs: os.Args[2:3], Args: os.Args[3 : end-3], Output: os.Args[end-2]}); err != nil {
		log.Fatal(err)
	}
}

func run(s whorl.Submission) error {
	ctx := context.Background()
	client, err := whorl.Connect(ctx, os.Getenv("WHORL_STORAGE"))
	if err != nil {
		return err
	}
	defer client.Close()
	id, err := client.Run(ctx, kmeans.Job, s, whorl.WorkerOptions{})
	fmt.Printf("{\"job\": %q}\n", id)
	return err
}
