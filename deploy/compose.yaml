# DATA=/volume1/sets DSINDEX_TOKEN=$(openssl rand -hex 16) docker compose up -d
# LISTEN=0.0.0.0 lets other hosts ask, as on a file server.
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
    ports: ["${LISTEN:-127.0.0.1}:8473:8473"]
    volumes:
      - index:/var/lib/dsindex
      # PROPAGATION=rslave passes on a drive that is mounted below DATA later. Docker Desktop refuses it.
      - type: bind
        source: ${DATA:?set the dataset folder}
        target: /data
        read_only: true
        bind: {propagation: "${PROPAGATION:-rprivate}"}

volumes:
  index:
