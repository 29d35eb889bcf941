// Runs its arguments as a command. Go does that by raw system calls, and cgo makes it a dynamic program.
package main

import "C"

import (
	"os"
	"os/exec"
)

func main() {
	if exec.Command(os.Args[1], os.Args[2:]...).Run() != nil {
		os.Exit(1)
	}
}
