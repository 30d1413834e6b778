ARG BUILDER=golang:1.26
FROM ${BUILDER} AS build
ARG VERSION
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/rollcall ./cmd/rollcall \
 && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# /tmp holds the git cache.
COPY --from=build /out/ /
USER 65532:65532
ENV HOME=/tmp
ENTRYPOINT ["/rollcall"]
