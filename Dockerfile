# Two images, from one build; see docs/containers.md.
#
#   docker build --build-arg BASE=postgres:17 -t thermos:17 .
#   docker build --build-arg BASE=ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie \
#       --target extension -t thermos-extension:18-trixie .

ARG BASE=postgres:18

FROM $BASE AS build
USER root

# Thermos uses the server's private structures, so take the headers of its very release.
RUN major=$(ls /usr/lib/postgresql) \
    && release=$(dpkg-query --show --showformat='${Version}' "postgresql-$major") \
    && apt-get update \
    && apt-get install -y --no-install-recommends \
        gcc libc6-dev libicu-dev make "postgresql-server-dev-$major=$release"

COPY . /thermos
WORKDIR /thermos
RUN make -j"$(nproc)" \
    && make install DESTDIR=/server \
    && make install DESTDIR=/extension bindir=/bin pkglibdir=/lib datadir=/share \
    && install -D -m 644 LICENSE /server/usr/share/doc/thermos/copyright \
    && install -D -m 644 LICENSE /extension/licenses/thermos/LICENSE

# Only thermos's files, where CloudNativePG looks for them.
FROM scratch AS extension
COPY --from=build /extension/ /

# The server.  A -c in CMD would override the libraries that an existing cluster preloads,
# so the setting goes into the configuration that initdb gives to a new one.
FROM $BASE AS server
COPY --from=build /server/ /
RUN echo "shared_preload_libraries = 'thermos'" \
    >>"/usr/share/postgresql/$PG_MAJOR/postgresql.conf.sample"
