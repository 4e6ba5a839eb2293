FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir '/source[milvus]' && rm -r /source \
    && useradd --create-home --uid 10001 lookalike && install -d -o lookalike /data
USER lookalike
VOLUME /data
EXPOSE 50051 8080

# It needs a key to listen beyond loopback, as in: docker run -e LOOKALIKE_WRITE_KEYS=... -v data:/data IMAGE
ENTRYPOINT ["lookalike"]
CMD ["serve", "--collections", "/data", "--listen", "0.0.0.0:50051", "--http", "0.0.0.0:8080"]
