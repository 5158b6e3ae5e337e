# What compose.yaml's Prometheus scrapes. A container cannot reach the host's loopback, so let
# ergtrace listen on Docker's bridge, whose address `ip address show docker0` gives:
#     ergtrace monitor -i 1s --prometheus 172.17.0.1:19400
#     ergtrace record --prometheus 172.17.0.1:19401 -- ./server
global:
  scrape_interval: 15s

scrape_configs:
  - job_name: ergtrace
    static_configs:
      - targets:
          - host.docker.internal:19400
          - host.docker.internal:19401
