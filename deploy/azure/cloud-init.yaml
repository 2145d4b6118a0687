#cloud-config
# workers.bicep fills in the names in braces.
users:
  - default
  - name: whorl
    system: true
    shell: /usr/sbin/nologin

write_files:
  - path: /etc/whorl/worker.env
    permissions: "0600"
    content: |
      WHORL_STORAGE={storage}
      AZURE_CLIENT_ID={clientId}
      WHORL_SPOT=true
      WHORL_METRICS=127.0.0.1:9480
      WHORL_ALLOW_SHIPPED={allowShipped}
      WHORL_COST={costPerHour}
  - path: /etc/systemd/system/whorl-worker.service
    encoding: b64
    content: "{unit}"
  - path: /usr/local/sbin/install-whorl
    permissions: "0755"
    encoding: b64
    content: "{installer}"

runcmd:
  # A new role takes minutes to apply, and the binary may not have been uploaded yet.
  - until AZURE_CLIENT_ID={clientId} /usr/local/sbin/install-whorl {binaryUrl} {binarySha256} /usr/local/bin/whorl; do sleep 15; done
  - systemctl daemon-reload
  - systemctl enable --now --no-block whorl-worker.service
