# DATA=/mnt/nas/sets DSINDEX_TOKEN=$(openssl rand -hex 16) TRAINER_IMAGE=my-trainer docker compose up
services:
  dsindex:
    build: ..
    image: dsindex:local
    pull_policy: build
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      DSINDEX_TOKEN: ${DSINDEX_TOKEN:?set a token}
    ports: ["127.0.0.1:8473:8473"]
    volumes:
      - index:/var/lib/dsindex
      # PROPAGATION=rslave passes on a drive that is mounted below DATA later. Docker Desktop refuses it.
      - type: bind
        source: ${DATA:?set the dataset folder}
        target: /data
        read_only: true
        bind: {propagation: "${PROPAGATION:-rprivate}"}

  # Hands the client to the trainer, whose image needs only Python 3.10.
  client:
    build: ..
    image: dsindex:local
    pull_policy: build
    user: "0"
    network_mode: none
    entrypoint: [cp, -r, /opt/client/., /client]
    volumes: ["client:/client"]

  trainer:
    image: ${TRAINER_IMAGE:?set the trainer's image}
    depends_on:
      dsindex: {condition: service_healthy}
      client: {condition: service_completed_successfully}
    environment:
      DSINDEX_URL: http://dsindex:8473
      DSINDEX_TOKEN: ${DSINDEX_TOKEN}
      PYTHONPATH: /opt/dsindex-client
    command: python -m dsindex_client run -- accelerate launch flux_train_network.py --dataset_config /data/data.toml
    volumes:
      - client:/opt/dsindex-client:ro
      - ${DATA}:/data

volumes:
  index:
  client:
