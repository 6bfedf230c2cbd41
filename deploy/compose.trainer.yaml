# Adds a trainer. With the variables of compose.yaml:
# TRAINER_IMAGE=my-trainer docker compose -f compose.yaml -f compose.trainer.yaml up
services:
  # Hands the client to the trainer, whose image needs only Python 3.10.
  client:
    image: dsindex:local  # which the service dsindex builds
    pull_policy: never
    depends_on: [dsindex]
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
  client:
