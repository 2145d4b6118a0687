# From the repository's root: docker build --platform linux/amd64 -f deploy/docker/Dockerfile -t whorl .
# Name the platform of the machines that will run the image: the default is that of the one that builds it.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
# MAIN may be any program that calls whorl.Main.
ARG MAIN=./cmd/whorl
ARG TARGETARCH
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/cache \
    GOCACHE=/cache CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /whorl "$MAIN"

# Alpine brings root certificates, and a shell for the commands of streaming jobs.
FROM alpine:3.22
COPY --from=build /whorl /usr/local/bin/whorl
USER 65532:65532
ENTRYPOINT ["whorl"]
CMD ["worker"]
