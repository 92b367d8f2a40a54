# The workspace, its .env included, lives in the folder that PAPERBOT_WORKSPACE names. See docs/service.md.
services:
  paperbot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    user: ${PAPERBOT_USER:-1000:1000}
    volumes:
      - ${PAPERBOT_WORKSPACE:?set it to the full path of a workspace}:/workspace
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    logging:
      driver: local
