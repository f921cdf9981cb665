# docker build -t fornax .
# With --build-arg GRAPHVIZ=false the image is smaller, and cannot draw call graphs as SVG.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
# The packages come first, so that a change to the sources keeps their layer.
COPY scripts/install.sh scripts/
RUN bash -ec '. scripts/install.sh; install_for_build'
COPY . .
# The package is made for its stripped program, and for its list of the libraries that it links.
RUN ./dev package && dpkg-deb --extract build/fornax_*.deb /out \
    && dpkg-deb --field build/fornax_*.deb Depends >/out/depends

FROM ${BASE}
ARG GRAPHVIZ=true
COPY --from=build /out/depends /usr/share/fornax/depends
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get satisfy -y --no-install-recommends \
        "$(cat /usr/share/fornax/depends)" ca-certificates \
        $([ "$GRAPHVIZ" = false ] || echo graphviz) \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 fornax \
    && useradd --uid 10001 --gid fornax --home-dir /var/lib/fornax --shell /usr/sbin/nologin fornax \
    && install -d -o fornax -g fornax /var/lib/fornax
COPY --from=build /out/usr/bin/fornax /usr/bin/fornax

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/fornax
VOLUME /var/lib/fornax
ENV FORNAX_HTTP=:4040 FORNAX_GRPC=:9095
EXPOSE 4040 9095
ENTRYPOINT ["fornax"]
CMD ["serve"]
