# Ray and an MLflow server on one machine. docs/how-to/deploy.md says how to make the secrets.
name: lenstune

x-lenstune: &lenstune
  image: lenstune
  pull_policy: never
  init: true
  restart: unless-stopped

services:
  ray:
    <<: *lenstune
    # Only the dashboard, which wants the token, listens beyond the container's loopback.
    command:
      - python
      - -m
      - lenstune.cluster.head
      - /home/lenstune
      - --node-ip-address=127.0.0.1
      - --dashboard-host=0.0.0.0
      - --object-store-memory=4000000000
      - --no-monitor
    environment:
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?}
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?}
    ports: ["127.0.0.1:8265:8265"]
    shm_size: 5gb
    volumes:
      - workspace:/workspace
      - ${LENSTUNE_DATA:?name the folder of your catalogues and images}:/data:ro
    depends_on:
      mlflow: {condition: service_healthy}

  mlflow:
    <<: *lenstune
    command:
      - mlflow
      - server
      - --app-name=basic-auth
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --backend-store-uri=postgresql+psycopg://mlflow@postgres/mlflow
      - --artifacts-destination=s3://mlflow
    environment:
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_S3_ENDPOINT_URL: http://127.0.0.1:8333
      # Artifacts go through this server, as no client can reach the store.
      MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD: "false"
      MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD: "false"
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
      AWS_EC2_METADATA_DISABLED: "true"
    network_mode: service:s3
    # MLflow keeps its users in the current directory.
    working_dir: /workspace
    volumes: ["mlflow-users:/workspace"]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://127.0.0.1:5000/health"]
      interval: 10s
      start_period: 3m
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_started, restart: true}

  # SeaweedFS has inner ports that take no password. So it listens only on a loopback, and MLflow
  # shares its network. The alias and the port here are MLflow's.
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -s3
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
    networks:
      default: {aliases: [mlflow]}
      database: {}
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/data"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    networks: [database]
    volumes: ["runs:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      start_period: 1m

networks:
  database: {internal: true}

volumes:
  workspace:
  runs:
  artifacts:
  mlflow-users:
