# Each setting is a flag of `playshard serve`. Only the first two differ between machines.
name: n1
bind: 10.0.0.1

dir: /var/lib/playshard
founders: 3
join:
  - 10.0.0.1:7402
  - 10.0.0.2:7402
  - 10.0.0.3:7402

secret-file: /etc/playshard/cluster.secret
admin-key-file: /etc/playshard/admin.key
tls-cert: /etc/playshard/cert.pem
tls-key: /etc/playshard/key.pem
