package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// chromiumFlags run Chromium without a window, and keep it off the network. No name resolves except InsecureHost.
var chromiumFlags = []string{
	"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
	"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--remote-debugging-pipe",
	"--host-resolver-rules=MAP " + InsecureHost + " 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
}

// InsecureHost is a name that leads the browser to loopback. Unlike 127.0.0.1, a page there is not a secure context.
const InsecureHost = "rollcall.test"

// installedChromium is a program, with the variables that it needs.
type installedChromium struct {
	program string
	env     []string
}

// findChromium returns the browser on PATH. Without one it unpacks Debian's package, since conda-forge has none.
var findChromium = sync.OnceValues(func() (installedChromium, error) {
	for _, name := range []string{"google-chrome", "chromium"} {
		if program, err := exec.LookPath(name); err == nil {
			return installedChromium{program: program}, nil
		}
	}
	dir, err := unpackWithDependencies("chromium", "chromium", "fonts-dejavu-core")
	if err != nil {
		return installedChromium{}, fmt.Errorf("the lab needs chromium on PATH, or apt-get to fetch it: %w", err)
	}
	var libraries []string
	for _, pattern := range []string{"lib/*-linux-gnu", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/pulseaudio"} {
		found, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are valid
		libraries = append(libraries, found...)
	}
	fonts := filepath.Join(dir, "fonts.conf")
	const fontDirs = `<fontconfig><dir>/usr/share/fonts</dir><dir prefix="relative">usr/share/fonts</dir>` +
		`<include ignore_missing="yes">/etc/fonts/conf.d</include><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>`
	return installedChromium{
		program: filepath.Join(dir, "usr/lib/chromium/chromium"),
		env:     []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":"), "FONTCONFIG_FILE=" + fonts},
	}, os.WriteFile(fonts, []byte(fontDirs), 0o600)
})

// chromiumCommand prepares a browser with a new, empty profile.
func chromiumCommand(t T) *exec.Cmd {
	t.Helper()
	found, err := findChromium()
	Must(t, err)
	home := t.TempDir()
	command := exec.CommandContext(context.Background(), found.program, chromiumFlags...)
	command.Args = append(command.Args, "--user-data-dir="+home)
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // Chromium's sandbox refuses to run as root
	}
	command.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, found.env...)
	dieWithParent(command)
	return command
}
