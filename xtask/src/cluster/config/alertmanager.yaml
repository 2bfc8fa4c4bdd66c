route: { receiver: nobody }
receivers:
  - name: nobody
