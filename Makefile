GO ?= go
PREFIX ?= /usr/local
OUT ?= bin
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PACKAGES ?= deb rpm
DISTFLAGS ?= -trimpath
IMAGE ?= sched
BUSYBOX ?= /bin/busybox
CA_BUNDLE ?= /etc/ssl/certs/ca-certificates.crt

# The nearest tag, or before the first one the commit.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null | sed 's/^[^v]/v0.0.0-g&/' | grep . || echo v0.0.0)
GO_LDFLAGS = -s -w -X main.release=$(VERSION)
root = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

.PHONY: build share install uninstall dist check-dist image-files image test lint bench chaos demo demo-cluster clean

build: ## bin/sched, static and stripped
	CGO_ENABLED=0 $(GO) build -buildvcs=false -ldflags '$(GO_LDFLAGS)' -o "$(OUT)/sched" ./cmd/sched

share: build
	rm -rf "$(OUT)/share"
	packaging/share.sh "$(OUT)/sched" "$(OUT)/share"

install: build ## with man pages, completions and examples, under PREFIX
	umask 022 && mkdir -p "$(root)/bin"
	install -m 755 "$(OUT)/sched" "$(root)/bin/sched"
	packaging/share.sh "$(OUT)/sched" "$(root)/share"
	@case "$$SHELL" in *zsh) echo 'zsh has a built-in command named sched; put "disable sched" into ~/.zshrc';; esac

uninstall: ## leaves data folders and services alone
	cd "$(root)" && rm -rf bin/sched share/doc/sched share/man/man1/sched.1 share/man/man1/sched-*.1 \
		share/bash-completion/completions/sched share/zsh/site-functions/_sched share/fish/vendor_completions.d/sched.fish

dist: share ## archives, a .deb and an .rpm for each platform, and their checksums
	GO='$(GO)' GO_LDFLAGS='$(GO_LDFLAGS)' VERSION='$(VERSION)' PLATFORMS='$(PLATFORMS)' PACKAGES='$(PACKAGES)' \
		DISTFLAGS='$(DISTFLAGS)' DIST="$(DIST)" SHARE="$(OUT)/share" packaging/dist.sh

check-dist: dist ## installs this machine's archive, .deb and .rpm into throwaway folders, and uses them
	$(GO) test ./test/install -count 1 -v -run Release -dist "$(abspath $(DIST))"

image-files:
	@test -x "$(BUSYBOX)" && ! ldd "$(BUSYBOX)" >/dev/null 2>&1 || \
		{ echo "the image needs a static busybox for Linux; install busybox-static, or set BUSYBOX" >&2; exit 1; }
	GOOS=linux $(MAKE) build OUT="$(OUT)/image"
	install -m 755 "$(BUSYBOX)" "$(OUT)/image/busybox"
	install -m 644 "$(CA_BUNDLE)" "$(OUT)/image/ca-certificates.crt"
	chmod 755 "$(OUT)/image/sched"
	cp packaging/Dockerfile "$(OUT)/image/"

image: image-files ## a container image, from local files alone
	docker build -t "$(IMAGE)" "$(OUT)/image"

test: ## every test; those that need a database, tmux or root skip without it
	$(GO) run ./test/all $(TESTFLAGS)

lint: ## needs golangci-lint
	CGO_ENABLED=0 $(GO) vet ./...
	GOOS=darwin $(GO) vet ./...
	CGO_ENABLED=0 golangci-lint run ./...

bench: ## beside GNU make, bare spawns, and the binaries that SCHED_BENCH_DKRON and SCHED_BENCH_DAGU name
	$(GO) test ./test/bench -run '^$$' -bench . -benchtime 5x -timeout 40m

chaos: ## the long fault suite; SEED=N repeats one
	$(GO) test ./test/chaos -count 1 -v -timeout 90m -long $(if $(SEED),-seed $(SEED))

demo: build ## the TUI on a throwaway agent
	examples/demo.sh bin/sched

demo-cluster: build ## the same on three agents
	examples/demo.sh bin/sched 3

clean:
	rm -rf bin dist
