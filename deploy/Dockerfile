# From the repository's root: docker build -f deploy/Dockerfile -t crowdtwin .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/crowdtwin
COPY deploy/requirements.txt /build/
RUN /opt/crowdtwin/bin/pip install --no-cache-dir --requirement /build/requirements.txt
COPY pyproject.toml README.md /build/
COPY src /build/src
RUN /opt/crowdtwin/bin/pip install --no-cache-dir --no-deps /build

FROM python:3.11-slim-bookworm
COPY --from=build /opt/crowdtwin /opt/crowdtwin
RUN useradd --uid 10001 --no-create-home twin && install --directory --owner twin /site /state
# Kernels are compiled for the processor that runs them, so they are kept beside the state.
ENV PATH=/opt/crowdtwin/bin:$PATH CROWDTWIN_CACHE=/state/.kernels HOME=/tmp
USER 10001
VOLUME /state
EXPOSE 8000
ENTRYPOINT ["crowdtwin"]
CMD ["serve", "/site", "--state", "/state", "--host", "0.0.0.0"]
