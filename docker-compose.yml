# One server on 127.0.0.1:8000. The `cluster` profile adds two replicas that share PostgreSQL, S3 and Dask.
name: ridgebeam

x-server: &server
  init: true  # reaps what a killed fit process leaves behind
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-clustered: &clustered
  <<: *server
  profiles: [cluster]
  build:
    context: .
    args: {EXTRAS: "postgres,s3,dask"}
  volumes: ["${DATA_FOLDER:-./examples}:/data:ro"]  # `source` files, at one path for replicas and workers

x-replica: &replica
  <<: *clustered
  environment:
    RIDGEBEAM_API_KEY: &key ${RIDGEBEAM_API_KEY:?run `make .env` to write a random key, or set your own}
    RIDGEBEAM_READ_KEY: &read-key ${RIDGEBEAM_READ_KEY:-}
    RIDGEBEAM_DATABASE_URL: postgresql://ridgebeam@postgres/ridgebeam
    RIDGEBEAM_ARTIFACT_URL: s3://ridgebeam
    RIDGEBEAM_DASK_SCHEDULER: tcp://dask-scheduler:8786
    RIDGEBEAM_DATA_ROOT: /data
    PGPASSWORD: &password ${CLUSTER_PASSWORD:-}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    AWS_ACCESS_KEY_ID: ridgebeam
    AWS_SECRET_ACCESS_KEY: *password
  networks: [default, cluster]
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}
    dask-worker: {condition: service_started}

services:
  ridgebeam:
    <<: *server
    build: .
    environment:
      RIDGEBEAM_API_KEY: *key
      RIDGEBEAM_READ_KEY: *read-key
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["store:/store"]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  postgres:
    profiles: [cluster]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ridgebeam
      POSTGRES_PASSWORD: *password  # it refuses to start with none, and the replicas wait for it
    networks: [cluster]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ridgebeam]
      interval: 5s
      start_period: 1m

  s3:
    profiles: [cluster]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway checks credentials, so the rest stays on the container's loopback.
    command: >-
      server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.volumePreallocate=false
    environment:
      AWS_ACCESS_KEY_ID: ridgebeam
      AWS_SECRET_ACCESS_KEY: *password
    networks: [cluster]
    volumes: ["s3:/data"]
    healthcheck:  # healthy once the bucket exists
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell | grep -q ridgebeam
          || { echo s3.bucket.create -name ridgebeam | weed shell; exit 1; }
      interval: 5s
      start_period: 1m

  dask-scheduler:
    <<: *clustered
    command: [dask, scheduler, --no-dashboard]
    networks: [cluster]
    healthcheck: {disable: true}

  dask-worker:
    <<: *clustered
    # Dask's own limit is the machine's memory over its cores, which on many cores is less than a batch needs.
    command: dask worker tcp://dask-scheduler:8786 --nworkers=2 --nthreads=1 --memory-limit=2GiB --no-dashboard
    networks: [cluster]
    healthcheck: {disable: true}
    depends_on: [dask-scheduler]

networks:
  cluster: {internal: true}  # Dask runs whatever it is sent, so nothing else may share its network

volumes:
  store:
  postgres:
  s3:
