# From the top of a clone: docker build -f deploy/Dockerfile -t playshard .
FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=
RUN CGO_ENABLED=0 go build -trimpath -o /playshard \
    -ldflags "-s -w -X github.com/playshard/playshard/cmd/playshard/cli.version=$VERSION" ./cmd/playshard

# Alpine has the CA certificates that an alert webhook needs, and wget for a health check.
FROM alpine:3.24
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/playshard
COPY --from=build /playshard /usr/local/bin/playshard
COPY LICENSE /usr/share/licenses/playshard/
USER 65532:65532
ENV PLAYSHARD_SERVE_DIR=/var/lib/playshard/data
ENV PLAYSHARD_SERVE_BIND=0.0.0.0
VOLUME /var/lib/playshard
EXPOSE 7400 7401 7402 7403 7403/udp
ENTRYPOINT ["playshard"]
CMD ["serve"]
