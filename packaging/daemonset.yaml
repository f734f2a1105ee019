# Runs the agent on every x86-64 node. docs/reference/agent.md says how to build the image.
# It needs Kubernetes 1.30 for appArmorProfile, and Linux 5.9 for CHECKPOINT_RESTORE.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kremperf-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kremperf-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kremperf-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: kremperf:0.1.0
          command: [kremperf, agent, --all, --output, /var/lib/kremperf/kremperf.data]
          args: [--listen, "[$(POD_IP)]:9464"]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            tcpSocket:
              port: metrics
          resources:
            requests: { cpu: 5m, memory: 96Mi }
            limits: { memory: 768Mi }
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile forbids reading the /proc entries of the node's processes.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # The first five are explained in kremperf-agent.service. The rest let the analysis
              # process become nobody, and let the agent end it. Add SYS_ADMIN for nodes whose
              # kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu.
              add: [PERFMON, BPF, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SETUID, SETGID, KILL]
          volumeMounts:
            - name: store
              mountPath: /var/lib/kremperf
      volumes:
        - name: store
          hostPath:
            path: /var/lib/kremperf
            type: DirectoryOrCreate
