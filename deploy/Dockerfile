# From the root of the checkout: docker build -f deploy/Dockerfile -t caddy-arcs .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -tags=nobadger,nomysql,nopgx -o /out/caddy ./xcaddy \
	&& mkdir /out/data

FROM gcr.io/distroless/static-debian12
COPY --from=build /out/caddy /usr/local/bin/caddy
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/data /data
COPY deploy/Caddyfile /etc/caddy/Caddyfile
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data/config
VOLUME /data
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/caddy"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]
