Parameters:
  Subnet: {Type: String}
Resources:
  Cache:
    Type: Custom::StatefulNode
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
      InstanceTypes: [r6i.large]
      SubnetIds: [!Ref Subnet]
      Volumes: [{Device: /dev/sdf, VolumeSize: 20, MountPoint: /var/lib/valkey}]
      Services: [valkey]
      Persistence: {RootVolume: false}
