//go:build e2e && !linux

package kubelet

import (
	"fmt"
	"testing"
)

func TestMain(*testing.M) { fmt.Println("The tests with a real kubelet are skipped: they need Linux") }
