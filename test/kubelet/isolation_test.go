//go:build e2e && linux

// Package kubelet runs rollcall against real containers. The tests start themselves again as the first process of new
// namespaces and cgroups, so that the kubelet can change nothing outside them, and all of it ends when they do.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// workVariable names the directory for the node's files. It is set only inside the namespaces.
	workVariable = "LAB_NODE_DIR"
	namespaces   = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP
)

// kernelSettings are what the kubelet wants for the whole machine. It is shown files that have them.
var kernelSettings = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// whyNot says why this machine cannot run a kubelet, or is nil.
var whyNot error

func TestMain(m *testing.M) {
	run := runIsolated
	if work := os.Getenv(workVariable); work != "" {
		run = func() error { return runOnNode(m, work) }
	} else if whyNot = checkMachine(); whyNot != nil {
		fmt.Println("The tests with a real kubelet are skipped:", whyNot)
		os.Exit(m.Run())
	}
	if err := run(); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

func checkMachine() error {
	if _, err := os.Stat(cgroupRoot + "/memory/cgroup.procs"); err != nil || os.Geteuid() != 0 {
		return errors.New("they need root, and cgroup v1")
	}
	for _, program := range []string{"apt-get", "ip", "ldd"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("they need %s", program)
		}
	}
	probe := exec.CommandContext(context.Background(), "ip", "link", "add", bridge, "type", "bridge")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	if err := errors.Join(probe.Run(), syscall.Access(cgroupRoot+"/memory", 2)); err != nil {
		return fmt.Errorf("they need the right to make namespaces, a bridge and cgroups: %w", err)
	}
	return nil
}

// hierarchy is one tree of cgroups, and this process's place in it.
type hierarchy struct{ dir, options, own string }

func hierarchies() ([]hierarchy, error) {
	listed, err := os.ReadFile("/proc/self/cgroup")
	var all []hierarchy
	for line := range strings.Lines(string(listed)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		h := hierarchy{dir: filepath.Join(cgroupRoot, strings.TrimPrefix(fields[1], "name=")), options: fields[1]}
		if h.options == "" {
			h.dir = cgroupRoot + "/unified"
		}
		h.own = filepath.Join(h.dir, fields[2])
		if _, err := os.Stat(h.dir); err == nil {
			all = append(all, h)
		}
	}
	return all, err
}

// enter moves this process into a new cgroup below its own, where the same limits hold. leave undoes that.
func (h hierarchy) enter() (leave func() error, err error) {
	group, pid := filepath.Join(h.own, "rollcall-lab-"+strconv.Itoa(os.Getpid())), []byte(strconv.Itoa(os.Getpid()))
	err = os.Mkdir(group, 0o750)
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		if inherited, readErr := os.ReadFile(filepath.Join(h.own, name)); readErr == nil && h.options != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(group, name), inherited, 0))
		}
	}
	return func() error {
		err := os.WriteFile(filepath.Join(h.own, "cgroup.procs"), pid, 0)
		return errors.Join(err, lab.Eventually(func() error { return removeCgroups(group) }))
	}, errors.Join(err, os.WriteFile(filepath.Join(group, "cgroup.procs"), pid, 0))
}

func removeCgroups(top string) (err error) {
	var groups []string
	_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error { // it may never have been made
		if err == nil && entry.IsDir() {
			groups = append(groups, name)
		}
		return nil
	})
	for _, group := range slices.Backward(groups) {
		err = errors.Join(err, os.Remove(group))
	}
	return err
}

func readKernelSettings() (all []string) {
	for name := range kernelSettings {
		text, _ := os.ReadFile("/proc/sys/" + name)
		all = append(all, name+"="+string(text))
	}
	return slices.Sorted(slices.Values(all))
}

// runIsolated fetches what the tests need, and then runs them where there is no network.
func runIsolated() (err error) {
	_, unpackErr := containerRuntime()
	trees, treesErr := hierarchies()
	work, workErr := os.MkdirTemp("", "rollcall-node-")
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	if err := errors.Join(unpackErr, treesErr, workErr, lab.Prepare(lab.Kubelet)); err != nil {
		return err
	}
	for _, h := range trees {
		leave, enterErr := h.enter()
		defer func() { err = errors.Join(err, leave()) }()
		if enterErr != nil {
			return enterErr
		}
	}
	before := readKernelSettings()
	tests := exec.CommandContext(context.Background(), os.Args[0], os.Args[1:]...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), workVariable+"="+work, "TMPDIR="+work), os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	if err, after := tests.Run(), readKernelSettings(); err != nil || slices.Equal(before, after) {
		return err
	}
	return fmt.Errorf("the machine's settings were %q, and are now %q", before, readKernelSettings())
}

// mounter keeps the first error of a series of mounts, and makes none after it.
type mounter struct{ err error }

func (m *mounter) mount(source, target, kind string, flags uintptr, options string) {
	if m.err != nil {
		return
	}
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		m.err = fmt.Errorf("mount %s: %w", target, err)
	}
}

// hideMachine gives the new namespaces their own view of each place that the kubelet and containerd write to.
func hideMachine(work string) error {
	trees, err := hierarchies()
	m := mounter{err: err}
	m.mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	m.mount("proc", "/proc", "proc", 0, "")
	m.mount("sysfs", "/sys", "sysfs", syscall.MS_RDONLY, "")
	m.mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755")
	for _, h := range trees {
		kind, options := "cgroup", strings.Replace(h.options, "name=", "none,name=", 1)
		if options == "" {
			kind = "cgroup2"
		}
		m.err = errors.Join(m.err, os.Mkdir(h.dir, 0o750))
		m.mount(kind, h.dir, kind, 0, options)
	}
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		m.err = errors.Join(m.err, os.MkdirAll(work+dir, 0o755))
		m.mount(work+dir, dir, "", syscall.MS_BIND, "")
	}
	for _, dir := range []string{"/proc/sys/vm", "/proc/sys/kernel"} {
		m.mount(dir, dir, "", syscall.MS_BIND, "")
		m.mount("", dir, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	}
	for name, value := range kernelSettings {
		file := filepath.Join(work, filepath.Base(name))
		m.err = errors.Join(m.err, os.WriteFile(file, []byte(value+"\n"), 0o600))
		m.mount(file, "/proc/sys/"+name, "", syscall.MS_BIND, "")
	}
	// Volumes must reach the containers. Nothing leads back to the machine's mounts, which were made private first.
	m.mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, "")
	return m.err
}
