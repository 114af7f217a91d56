# writegate with Chromium and Node, for running a suite or a script in CI. docs/install.md says how to use it.

FROM rust:1.95-bookworm AS tools
WORKDIR /src
COPY .ci/need .ci/need
RUN .ci/need make rust

FROM tools AS build
COPY . .
RUN cargo build --locked --release

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates chromium curl tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/target/release/writegate /usr/local/bin/
WORKDIR /work
# tini reaps the browser's helpers, and passes signals on.
ENTRYPOINT ["tini", "--"]
CMD ["writegate", "doctor"]
