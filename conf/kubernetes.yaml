# The pod is the driver (client mode), so its exit status is the job's own.
# The image is a Spark image with rankspark installed and this repository at /opt/rankspark.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: leaderboard
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          serviceAccountName: spark
          restartPolicy: Never
          containers:
            - name: rank
              image: your-registry/rankspark:0.1.0
              env:
                - name: POD_IP
                  valueFrom: { fieldRef: { fieldPath: status.podIP } }
              resources:
                requests: { memory: 18Gi }
              command:
                - /opt/spark/bin/spark-submit
                - --master=k8s://https://kubernetes.default.svc
                - --properties-file=/opt/rankspark/conf/spark.properties
                - --conf=spark.driver.host=$(POD_IP)
                - --conf=spark.executor.instances=8
                - --conf=spark.kubernetes.container.image=your-registry/rankspark:0.1.0
                - /opt/rankspark/jobs/rank.py
                - --config=/opt/rankspark/conf/nightly.toml
