ARG BUILDER=golang:1.26
ARG CI_BASE=debian:13-slim
FROM --platform=$BUILDPLATFORM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION TARGETARCH
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/rollcall ./cmd/rollcall \
 && mkdir -m 1777 /out/tmp

# --target ci: an image for a CI job to run in. Such systems need bash and glibc, no entrypoint, and
# root, with which they add their own user.
FROM ${CI_BASE} AS ci
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/rollcall /usr/local/bin/

# The default: nothing but rollcall.
FROM scratch AS default
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# /tmp holds the git cache.
COPY --from=build /out/ /
USER 65532:65532
ENV HOME=/tmp
ENTRYPOINT ["/rollcall"]
